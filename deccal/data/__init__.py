"""What rows did the user give, and in which roles?"""
