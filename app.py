"""The entry point on Hugging Face Spaces."""

import os

from eeg2video_core.importing import import_page, import_quickly

if __name__ == "__main__":
    if os.environ.get("SPACES_ZERO_GPU"):
        import_quickly("spaces")  # before anything that may touch CUDA
    import_page().launch()
