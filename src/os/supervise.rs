//! System calls that start, watch and stop other processes.
