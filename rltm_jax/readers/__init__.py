"""Users' files to texts and columns, and other tools' files to topics."""
