"""Starting the ranks of a job, and seeing that they all end."""
