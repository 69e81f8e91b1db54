"""Making a bundle of a laboratory's own YOLO model."""
