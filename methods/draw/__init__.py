"""Who is in a wave and who gets which arm: keys, weights, capacity and the draw itself."""
