"""The full-screen front end."""

import os

# Textual waits out a frame before it paints, and reads the rate once, as it is imported. Nothing here is animated.
os.environ.setdefault("TEXTUAL_FPS", "240")
