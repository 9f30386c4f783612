"""What each page of the console shows and does. `console.app` says at which path, and to whom."""
