"""What the back ends have in common. Nothing here imports either of them."""
