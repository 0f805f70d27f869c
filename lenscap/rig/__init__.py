"""Camera, display and light, and the rig that times them."""
