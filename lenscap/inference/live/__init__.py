"""The live view: camera to browser page, newest frame only."""
