"""Speech recognition: samples to a hypothesis."""
