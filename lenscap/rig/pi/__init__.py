"""The real devices: a Raspberry Pi's camera, a monitor and a point source."""
