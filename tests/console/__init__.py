"""A package, so that its tests share one browser and one rig, which end with them."""
