"""From strings to ids: tokenising, windows, packing and tag schemes."""
