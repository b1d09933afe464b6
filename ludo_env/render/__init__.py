"""Pictures of the game: text, images, animations, a window and SVG, from one geometry."""
