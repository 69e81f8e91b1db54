"""Scores detections and tracks against labels, on TrackEval and faster-coco-eval."""
