"""What an operator does between nights: status, look-ups, erasing users and switching versions."""
