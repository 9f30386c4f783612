"""When one caller sends one address too many cards, the rest fold into one card that counts them."""
