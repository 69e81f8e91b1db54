"""The shares of droplets and tail defects: as proposed, and as answers correct them."""
