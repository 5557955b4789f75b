"""The review app, in which a restorer watches reels, corrects them and signs them off."""
