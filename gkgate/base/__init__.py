"""What every other package builds on: errors, files, time and child processes."""
