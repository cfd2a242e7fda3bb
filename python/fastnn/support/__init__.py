"""Small tools that every layer may use: checks, errors, progress, scores and text files."""
