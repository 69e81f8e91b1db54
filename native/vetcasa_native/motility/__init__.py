"""Speeds, beat and movement of stretches of track."""
