"""Reconstruct the video a person watched from their EEG."""
