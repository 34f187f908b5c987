"""Rules that say who should get which treatment."""
