"""What the chat platforms share: the words on a card, and fitting text into a size."""
