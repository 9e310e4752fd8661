//! `profile`, `env` and `doctor`.

mod application;
mod deaths;
mod doctor;
mod environment;
mod filters;
mod flags;
mod folders;
mod jobs;
mod modes;
mod rig;
mod signals;
