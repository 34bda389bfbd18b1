"""The measurements behind `warpenv bench`."""
