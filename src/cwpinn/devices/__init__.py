"""Where the arithmetic runs: one device, several, or those of several processes."""
