"""The methods behind `.str`, `.bytes`, `.dt`, `.list` and `.map`."""
