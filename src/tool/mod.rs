//! All that runs inside the application.
