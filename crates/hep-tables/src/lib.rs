//! Named columns to and from files, with atomic output.
