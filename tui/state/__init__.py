"""What the screen shows, kept on a thread of its own: the cursor, and the views that it gives. Free of Textual."""
