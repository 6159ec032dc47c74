from eeg2video_core.cli import main

main()
