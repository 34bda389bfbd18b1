"""Pictures of a Newton model: cameras, videos and the viewer."""
