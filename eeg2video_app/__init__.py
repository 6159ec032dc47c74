"""The Gradio page. No other package imports gradio."""
