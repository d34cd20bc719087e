"""Only computes: the primes under N, and the longest gap between two. Usage: sieve.py [N]"""

import asyncio
import sys

N = 12_000_000


def primes_under(n):
    is_prime, primes = [True] * n, []
    for number in range(2, n):
        if is_prime[number]:
            primes.append(number)
            for multiple in range(number * number, n, number):
                is_prime[multiple] = False
    return primes


async def main(n=N):
    longest, previous = 0, 2
    for prime in primes_under(n):
        longest, previous = max(longest, prime - previous), prime
    return longest


if __name__ == "__main__":
    print(asyncio.run(main(int(sys.argv[1]) if len(sys.argv) > 1 else N)))
