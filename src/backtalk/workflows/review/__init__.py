"""`review`: choosing the lines that a reviewer should look at first, and storing the answers."""
