"""Files that other tools also read and write."""
