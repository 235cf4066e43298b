"""What the text formats share: blocks of lines, and values to and from text."""
