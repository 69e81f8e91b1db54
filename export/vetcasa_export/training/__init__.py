"""One trainer for every network: recipes, scenes, losses and the loop."""
