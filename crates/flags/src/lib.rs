//! Go-style flags and environment settings for clap, and logging set-up.
