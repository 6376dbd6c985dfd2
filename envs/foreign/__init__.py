"""Users' own PettingZoo and Gymnasium environments, behind the interface of our games."""
