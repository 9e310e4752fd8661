// Integer results that the emulator and the CPU must agree on. Each case is a function of three
// 64-bit operands, and has no undefined behaviour.
#include "device.h"

#define MIN(x, y) __builtin_elementwise_min(x, y)
#define MAX(x, y) __builtin_elementwise_max(x, y)
#define AS(type, x) __builtin_bit_cast(type, x)
#define A ((u32)a)
#define B ((u32)b)
#define C ((u32)c)
#define SMALL(x) ((i32)(x) % 1000)

typedef VECTOR(u16, 2) U16x2;
typedef VECTOR(i16, 2) I16x2;
typedef VECTOR(u8, 4) U8x4;
typedef VECTOR(float, 2) F32x2;
typedef VECTOR(_Float16, 2) H2;
typedef VECTOR(u32, 16) U32x16;
#define U2(x) AS(U16x2, x)
#define I2(x) AS(I16x2, x)

static const u16 PRIMES[] = {2, 3, 5, 7, 11, 13, 17, 19, 23, 29, 31, 37, 41, 43, 47, 53};

__attribute__((noinline)) static u32 fibonacci(u32 n) { return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2); }
__attribute__((noinline)) static u32 twice(u32 x) { return 2 * x; }
__attribute__((noinline)) static void add_to(u32 *p, u32 x) { *p += x; }

INLINE u64 collatz(u32 n) {
  u32 steps = 0;
  for (n = n % 12 + 1; n != 1; steps++)
    n = n & 1 ? 3 * n + 1 : n / 2;
  return steps;
}

INLINE u64 in_scratch(u32 a, u32 b) {
  volatile u8 bytes[12];
  volatile i16 halves[6];
  for (u32 i = 0; i < 12; i++)
    bytes[i] = a >> i, halves[i / 2] = b >> i;
  return bytes[b % 12] * 65536ll + halves[a % 6];
}

INLINE u64 in_registers(u32 a, u32 b, u32 c) {
  U32x16 v = (U32x16){1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16} * c;
  v[a & 15] = b;
  return v[b & 15] + v[a >> 4 & 15];
}

INLINE u64 by_pointer(u32 a, u32 b) {
  add_to(&a, b);
  return a;
}

INLINE u64 by_switch(u32 a, u32 b) {
  switch (a & 7) {
  case 0: return b + 1;
  case 1: return b * 3;
  case 4: return b >> 5;
  case 5: b ^= 77; // fall through
  default: return ~b;
  }
}

#define CASES(X) \
  X(add, A + B + C) X(subtract, A - B) X(add_64, a + b) X(subtract_64, a - b - c) X(negate_64, -a) \
  X(multiply_add, A * B + C) X(multiply_64, a * b + c) X(multiply_wide, (u64)A * B + c) \
  X(multiply_signed_wide, (i64)(i32)A * (i32)B + (c >> 2)) X(multiply_high, (u64)A * B >> 32) \
  X(multiply_24, (A & 0xffffff) * (B & 0xffffff) + C) X(multiply_high_24, (a & 0xffffff) * (b & 0xffffff)) \
  X(multiply_signed_24, (i64)((i32)A >> 8) * ((i32)B >> 8)) X(multiply_128, (unsigned __int128)a * b >> 64) \
  X(short_immediates, (A * -300u + 0x7001) ^ (B - 0x7002) ^ ((i32)C > -20000) ^ (C < 50000) << 1) \
  X(divide, A / (B | 1)) X(remainder, A % (B >> 9 | 1)) X(divide_signed, (i32)A / ((i32)B >> 4 | 2) / 2) \
  X(divide_by_constant, A / 7 + (i32)B / 13 + c / 1000) X(divide_16, (u16)A / (u16)(B | 1) + (i8)A % (i8)(C | 1)) \
  X(divide_64, a / (b >> (c & 63) | 1)) X(remainder_signed_64, (i64)(a >> 1) % (i64)(b | 1)) \
  X(shifts, A << (B & 31) ^ A >> (C & 31) ^ (i32)B >> (A & 31)) \
  X(shifts_64, a << (b & 63) ^ a >> (c & 63) ^ (i64)b >> (a & 63)) \
  X(shift_and_add, (A << 3) + B ^ (A + C) << 2 ^ (B << 5 | C)) X(shift_and_add_64, (a << 2) + b) \
  X(rotate, __builtin_rotateleft32(A, B) ^ __builtin_rotateright64(a, c)) \
  X(logic, (A & B | C) + (A ^ B ^ C) + (A | ~B) + (A & ~C) + ~(B ^ C) + (A & B | ~A & C) + ((A ^ C) + B)) \
  X(logic_64, (a & ~b) + (a | ~c) + ~(a & c) + ~(b | c) + (a ^ 0xffffffff00000000) + (b & 0x80000000)) \
  X(fields, (A >> 5 & 0x7ff) + ((i32)(B << 7) >> 20) + (A >> (B & 15) & (1u << (C & 15)) - 1)) \
  X(fields_64, (a >> 29 & 0xfff) + ((i64)(b << 20) >> 40) + (i8)c + (i16)a) \
  X(single_bits, (A | 1u << (B & 31)) + (B & ~0x10000u) + (C & 1u << (A & 31) ? 5 : 9)) \
  X(reverse, __builtin_bitreverse32(A) ^ __builtin_bitreverse64(b) ^ __builtin_bswap64(c) ^ __builtin_bswap16(A)) \
  X(population, __builtin_popcount(A) + B + 100ull * __builtin_popcountll(~c)) \
  X(leading, __builtin_clzg(A, 32) + 64 * __builtin_clzg(b, 64) + 8192 * __builtin_clrsb(C)) \
  X(trailing, __builtin_ctzg(A, 32) + 64 * __builtin_ctzg(b, 64) + 8192 * __builtin_ffs(C)) \
  X(order, MIN(A, B) ^ MAX((i32)A, (i32)C) ^ MIN(MIN((i32)A, (i32)B), (i32)C) ^ MAX(MAX(A, B), C) << 1) \
  X(clamp, MIN(MAX((i32)A, -100), 1000) + MAX(MIN(A, B), C) + MIN(MAX(B, C), A >> 1)) \
  X(order_64, MIN(a, b) ^ MAX((i64)a, (i64)c)) X(add_then_order, MAX((i32)(A + B), (i32)C) ^ MIN(A + C, B)) \
  X(absolute, (u32)__builtin_elementwise_abs((i32)A >> 1) + (MAX(B, C) - MIN(B, C))) \
  X(compare, (A < B) | ((i32)A <= (i32)C) << 1 | (a > b) << 2 | ((i64)b >= (i64)c) << 3 | (a == c) << 4 | (B != C) << 5) \
  X(compare_16, ((u16)A < (u16)B) | ((i16)A > (i16)(C >> 16)) << 1 | ((u8)B == (u8)(C >> 8)) << 2) \
  X(select, A < B ? b : (i32)C < 0 ? a : 7) X(carry, ({ u32 s; u32 o = __builtin_add_overflow(A, B, &s); s + o + C - (B < C); })) \
  X(overflow, ({ i32 s; u64 t; __builtin_sub_overflow((i32)A, (i32)B, &s) + 2 * __builtin_add_overflow(a, c, &t); })) \
  X(saturate, __builtin_elementwise_add_sat(A, B) ^ __builtin_elementwise_sub_sat(A, C) ^ \
              (u64)__builtin_elementwise_add_sat((i32)B, (i32)C) << 32 ^ __builtin_elementwise_sub_sat((i32)A, (i32)B)) \
  X(halves, (u16)(A + B) + (u16)((A >> 16) * (u16)C + B) * 65536ull + (u16)((i16)A >> (B & 15)) + (u16)((u16)C << (A & 7))) \
  X(bytes, (u8)(A + (B >> 8)) + (u8)(A >> 24) * (u8)(C >> 16) + (i8)(B >> 16) * (i8)C) \
  X(pack, (A & 0xffff | B << 16) + (u64)(A >> 16 | C & 0xffff0000) + (B & 0xffff | C & 0xffff0000) + (C >> 16 | A << 16)) \
  X(packed, AS(u32, U2(A) * U2(B) + U2(C) - U2(A).yx + (u16)3)) \
  X(packed_shift, AS(u32, U2(A) << (U2(B) & 15) ^ U2(A) >> (U2(C) & 15)) + AS(u32, I2(B) >> 3)) \
  X(packed_order, AS(u32, MIN(I2(A), I2(B).yy)) + AS(u32, MAX(U2(A), U2(C)))) \
  X(packed_saturate, AS(u32, __builtin_elementwise_add_sat(I2(A), I2(B))) ^ AS(u32, __builtin_elementwise_sub_sat(U2(A), U2(C)))) \
  X(byte_vector, AS(u32, AS(U8x4, A).wxzy + AS(U8x4, B) ^ __builtin_shufflevector(AS(U8x4, A), AS(U8x4, C), 7, 0, 5, 2))) \
  X(dot, (u8)A * (u8)B + (u8)(A >> 8) * (u8)(B >> 8) + (u8)(A >> 16) * (u8)(B >> 16) + (A >> 24) * (B >> 24) + C) \
  X(floats, (i32)(-(float)SMALL(A) * 0.5f + __builtin_fabsf(SMALL(B))) + (u32)((float)(u8)(C >> 8) * 4.0f)) \
  X(float_divide, (i32)__builtin_floorf((float)SMALL(A) / (SMALL(B) | 1)) + (u32)__builtin_sqrtf((u8)C * (u8)C)) \
  X(float_compare, (AS(float, A) < AS(float, B)) | !(AS(float, A) >= AS(float, C)) << 1 | __builtin_isfinite(AS(float, B)) << 2 | \
                   (AS(double, a) > 2.5) << 3 | __builtin_isnan(AS(double, c)) << 4) \
  X(doubles, (i64)((double)A * 1024.0 - (double)(i32)B) + (i32)__builtin_ceil(SMALL(C) / 3.0)) \
  X(float_pairs, ({ F32x2 p = (F32x2){SMALL(A), SMALL(B)} * (F32x2){SMALL(C), SMALL(A)} + 2.0f; (i32)p.x ^ (i32)p.y; })) \
  X(float_halves, (i16)((_Float16)(i16)(A & 31) * (_Float16)(u16)(B & 31) - (_Float16)2.0)) \
  X(float_mixed, ({ H2 h = __builtin_convertvector((F32x2){(u16)A / 7.0f, (u16)B / 9.0f}, H2); \
                    AS(u32, h) ^ AS(u32, __builtin_fmaf(h.x, h.y, SMALL(C))) ^ \
                    (u64)AS(u16, (_Float16)__builtin_fmaf(h.y, (u8)C / 256.0f, h.x)) << 32; })) \
  X(table, PRIMES[A & 15] * PRIMES[B & 15]) X(loop, collatz(A)) X(branches, by_switch(A, B)) \
  X(scratch, in_scratch(A, B)) X(indexed_registers, in_registers(A, B, C)) \
  X(recursion, fibonacci(A % 5)) X(indirect_call, (B & 1 ? twice : fibonacci)(A & 3)) X(flat_pointer, by_pointer(A, B))

#define DEFINE(name, expression) INLINE u64 case_##name(u64 a, u64 b, u64 c) { return (expression); }
CASES(DEFINE)

#define LANES 64
// The first operands are also computed with the same value in all lanes, on the scalar unit.
#define UNIFORM 6

#ifdef __AMDGCN__
#define STORE(name, expression) out[row++ * LANES + i] = case_##name(in[3 * i], in[3 * i + 1], in[3 * i + 2]);

KERNEL per_lane(GLOBAL u64 *out, const GLOBAL u64 *restrict in) {
  u32 row = 0, i = thread();
  CASES(STORE)
}

KERNEL uniform(GLOBAL u64 *out, const __attribute__((address_space(4))) u64 *in, u32 first) {
#pragma nounroll
  for (u32 i = first; i < first + UNIFORM; i++) {
    u32 row = 0;
    CASES(STORE)
  }
}
#else
#include <stdio.h>

#define PRINT(name, expression) \
  printf(#name); \
  for (int i = 0; i < LANES; i++) \
    printf(" %llu", case_##name(in[3 * i], in[3 * i + 1], in[3 * i + 2])); \
  printf("\n");

int main(int count, char **arguments) {
  u64 in[3 * LANES];
  if (count != 2 || fread(in, sizeof in, 1, fopen(arguments[1], "rb")) != 1)
    return 1;
  CASES(PRINT)
}
#endif
