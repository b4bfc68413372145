"""What the specs ask for and what is stored become a plan. No I/O."""
