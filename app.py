"""The entry point on Hugging Face Spaces."""

from eeg2video_app.page import launch

if __name__ == "__main__":
    launch()
