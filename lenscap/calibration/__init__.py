"""What is measured about a rig before it can be used."""
