"""Places, loops, and the poses that agree best with them."""
