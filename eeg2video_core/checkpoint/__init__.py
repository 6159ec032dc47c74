"""A trained model: what it is (`info`), how it is stored (`store`) and how it describes itself (`card`)."""
