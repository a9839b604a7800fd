"""Outside engines: translation services that are reached over HTTP, and whose weights cannot be changed."""
