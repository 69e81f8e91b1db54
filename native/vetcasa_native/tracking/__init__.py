"""What all trackers share: gating, assignment, Kalman filters and the recent history."""
