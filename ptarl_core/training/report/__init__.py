"""What a run tells of its model: scores, card, prototypes' profiles, figures and reference."""
