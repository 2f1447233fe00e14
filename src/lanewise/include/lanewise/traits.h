// The few type tools that the library needs, so that it depends on no standard header.
#pragma once

#include "../host_defines.h"

// Takes the brackets off a list that was passed as one macro argument.
#define __LW_LIST(...) __VA_ARGS__

namespace __lw {

using u8 = unsigned char;
using u16 = unsigned short;
using u32 = unsigned int;
using u64 = unsigned long long;
using i64 = long long;
using size = decltype(sizeof 0);

template <bool Condition, class Type> struct enable {};
template <class Type> struct enable<true, Type> { using type = Type; };
template <bool Condition, class Type = void> using only_if = typename enable<Condition, Type>::type;

// A parameter of this type takes no part in deduction.
template <class Type> using exactly = only_if<true, Type>;

template <class Left, class Right> struct same { static constexpr bool value = false; };
template <class Type> struct same<Type, Type> { static constexpr bool value = true; };

// The class behind a reference or a pointer, for the compiler's rewrites.
template <class Type> struct behind { using type = Type; };
template <class Type> struct behind<Type&> : behind<Type> {};
template <class Type> struct behind<Type&&> : behind<Type> {};
template <class Type> struct behind<Type*> : behind<Type> {};
template <class Type> struct behind<const Type> : behind<Type> {};
template <class Type> using class_of = typename behind<Type>::type;

template <size Bytes> struct unsigned_of;
template <> struct unsigned_of<1> { using type = u8; };
template <> struct unsigned_of<2> { using type = u16; };
template <> struct unsigned_of<4> { using type = u32; };
template <> struct unsigned_of<8> { using type = u64; };
template <class Type> using bits_of = typename unsigned_of<sizeof(Type)>::type;

template <class To, class From> __LW_BOTH To bit_cast(From from) {
  static_assert(sizeof(To) == sizeof(From), "a bit cast keeps the size");
  To to;
  __builtin_memcpy((void*)&to, (const void*)&from, sizeof to);
  return to;
}

template <class Type> __LW_BOTH bits_of<Type> bits(Type value) {
  return bit_cast<bits_of<Type>>(value);
}

}  // namespace __lw
