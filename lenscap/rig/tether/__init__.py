"""A rig on another machine, reached through the system's `ssh`."""
