import codecs
import random

import pytest

from lanewise.compiler import cures, dialect, preamble, sides, thrust_names


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (b"k << <1, 4 >> > (a);", b"k <<< 1, 4 >>>  (a);"),
        (b"k<<<{2,2}, {8,8}>>>({1});", b"k<<<dim3{2,2}, dim3{8,8}>>>({1});"),
        (
            b"k<T<U>> << <f<T>(n >> 1, 2),\n{8} >>\n> ();",
            b"k<T<U>> <<< f<T>(n >> 1, 2),\ndim3{8} >>>\n ();",
        ),
        (
            b'asm("mov %0, %laneid; // %%tid" : "=r"(a%bc));',
            b'asm("mov %0, %%laneid; // %%tid" : "=r"(a%bc));',
        ),
        (
            b"int n = 1'000; k<<<1,{n}>>>(); char c = '\"';",
            b"int n = 1'000; k<<<1,dim3{n}>>>(); char c = '\"';",
        ),
        (
            b"#define U \\\n # pragma unroll N // a\n#define V\n#pragma unroll\n",
            b'#define U \\\n _Pragma(" unroll N") // a\n#define V\n#pragma unroll\n',
        ),
        (b"// \x95\x5c\r\nint x;", b"// \x95 \r\nint x;"),
        ("k<<<1,{2}>>>();".encode("utf-16"), b"k<<<1,dim3{2}>>>();"),
    ],
)
def test_rewritten(before, after):
    assert dialect.standardise(before) == after


@pytest.mark.parametrize(
    "text",
    [
        b'puts("k << <1, 4 >> > ()"); // k << <1, {2} >> > ()',
        b'auto s = R"x(")" k << <1, 4 >> > () )x";',
        b"friend ostream& operator<< <T>(ostream&, A<B<C<T>>> (x));",
        b"k<<<dim3{2, 2}, f({1})>>>();",
        b'asm("mov.u32 %r, %laneid;"); asm("mov %k1, %[out]" : [out] "=r"(x));',
        "// 表\\\nstill a comment".encode(),
    ],
)
def test_left_alone(text):
    assert dialect.standardise(text) == text


def test_any_text_keeps_its_lines():
    rng = random.Random(3)
    tokens = b"<<< << < >>> >> > { } ( ) , ; : \" ' // /* */ \\ asm( %ab # __shared__ x".split()
    for _ in range(3000):
        text = b"".join(rng.choices([*tokens, b"\n", b" ", b"#include <a>\n"], k=30))
        error = (rng.randrange(1, 4), 1, "initialization is not supported for __shared__")
        for result in (
            dialect.standardise(text),
            cures.cure(text, [error]),
            sides.without_device_bodies(text, [error]),
        ):
            assert result.count(b"\n") == text.count(b"\n")
        size = preamble.find(text, preamble.Headers("", [])).size
        assert size == 0 or text[size - 1 : size] == b"\n"


def layers_of(text, folder=""):
    """Each layer's text and lines, by its scope, and the text that is left."""
    size, layers = preamble.find(text, preamble.Headers(str(folder), []))
    return {scope.name: tuple(rest) for scope, *rest in layers}, text[size:]


def test_preambles():
    start = codecs.BOM_UTF8 + b"/* a\r\nb */\r\n#include <a> // c\r\n\r\n# include <b>\r\n"
    rest = b"#define N 1\nint x;\n#include <c>\n"
    assert layers_of(start + rest) == ({"ANY": (b"#include <a>\n#include <b>\n", [3, 5])}, rest)
    own = b'#define A\n#include "a"\n#if A\n#include <b>\n#endif\n'
    layers = {"ANY": (b"#include <a>\n", [1]), "FILE": (b"\n" + own, [])}
    assert layers_of(b"#include <a>\n" + own + rest) == (layers, rest)
    for text in b"#if A\n#include <b>\nint x;\n#endif\n", b"#pragma once\n#include <a>\n":
        assert layers_of(text) == ({}, text)


@pytest.mark.parametrize(
    ("opening", "hoisted"),
    [
        ("#pragma once\n", b"#include <vector>\n#include <cub/a>\n"),
        (
            "// b\n#ifndef B\n#define B\n#include <map>\n",
            b"#include <map>\n#include <vector>\n#include <cub/a>\n",
        ),
        ("#define CUB_STDERR\n", None),
        ("#ifndef B\n#define C\n", None),
        ("#pragma once\nint x;\n", None),
    ],
)
def test_cccl_behind_a_projects_header_is_shared_unless_something_may_change_it(
    project, opening, hoisted
):
    project.write("in/b.h", opening + '#include "c.h"\n#include <after>\n')
    project.write("in/c.h", '#include <vector>\n#include <cub/a>\n#include "b.h"\nint y;')
    layers, _ = layers_of(b'\n#include "in/b.h"\n#include "own.h"\n', project.folder)
    libraries = layers.pop("ANY_THROUGH_HEADER", [b""])[0]
    assert libraries == (hoisted or b"")
    own = b'\n\n#include "own.h"\n'
    assert layers == {"FOLDER": (b'#include "in/b.h"\n', [2]), "FILE": (own, [])}


def test_files_share_a_header_that_brings_in_cccl(project):
    header = "#pragma once\n#include <cuda/std/limits>\n#warning read\nconstexpr int n = {};"
    project.write("common.h", header.format(1234))
    kernel = '#include "common.h"\n__global__ void k(int* p) { *p = n; }'

    def build(name, text):
        done = project.cc("-v", "-ptx", project.write(name, text), "-o", "-")
        return done.stdout, done.stderr, done.stderr.count("-emit-pch")

    build("a.cu", kernel)
    ptx, messages, precompiled = build("b.cu", "// Another file.\n" + kernel)
    assert "1234" in ptx and "included from b.cu:2:" in messages and precompiled == 0
    project.write("common.h", header.format(4321))
    ptx, _, precompiled = build("a.cu", kernel)
    assert "4321" in ptx and precompiled == 1


def test_the_dialect_in_headers_and_templates(project, run_cuda):
    project.write(
        "my headers/tools.cuh",
        """#pragma once
        struct Counter { int count = 7; __device__ ~Counter() { count = -1; } };
        __shared__ Counter outer;
        template <class T, int N> __global__ void sum(int* out) {
          __shared__ __align__(32) T first[N], *pointer, last;
          int lane;
          asm("mov.u32 %0, %laneid;" : "=r"(lane));
          if (lane == 0) outer.count = 100, last.count = 20, pointer = first;
          [](int i) { first[i].count = i; }(lane);
          __syncthreads();
          #pragma unroll
          if (lane == 0) *out = outer.count + last.count + pointer[N - 1].count + sizeof first;
        }
        inline void launch(int* out) { sum<Counter, 4> << <1, {2, 2} >> > (out); }
        """,
    )
    source = """#include <cstdio>
        #include "tools.cuh"
        int main() {
          int* out;
          cudaMallocManaged(&out, 4);
          launch(out);
          cudaDeviceSynchronize();
          printf("%d %d %s\\n", *out, __LINE__, __FILE__);
        }"""
    assert run_cuda(source, "-I", "my headers") == "139 8 main.cu\n"


def test_errors_keep_their_lines_after_a_rewrite(project):
    source = """struct S { int n = 1; };
        __global__ void k() { __shared__ S s; }
        void f() { k << <1,
          {2, 2} >> > (); }
        __global__ void bad() { __shared__ int n = 5; }"""
    errors = project.cc("-c", project.write("a.cu", source), status=1).stderr
    assert errors.startswith("a.cu:5:48: error: initialization is not supported")
    assert errors.count("error:") == 1


def test_a_functions_qualifiers_need_not_be_repeated(project, run_cuda):
    header = """template <class T> class Counter {
     public:
      __device__ T lane();
      __host__ __device__ T twice(T x);
      T thrice(T x);
     private:
      T negated(T x);
      friend struct Friend;
    };
    struct Friend { __device__ static int use() { return Counter<int>().negated(4); } };
    void kernel();
    __host__ __device__ int one();"""
    source = f"""#include "{project.write("counter.h", header)}"
    template <class T> T Counter<T>::lane() {{ return threadIdx.x; }}
    template <class T> T Counter<T>::twice(T x) {{ return 2 * x; }}
    template <class T> __host__ __device__ T Counter<T>::thrice(T x) {{ return 3 * x; }}
    template <class T> __device__ T Counter<T>::negated(T x) {{ return -x; }}
    int one() {{ return 1; }}
    __global__ void kernel() {{
      Counter<int> c;
      if (c.lane() == 5) printf("%d %d %d", c.twice(one()), c.thrice(2), Friend::use());
    }}
    int main() {{
      kernel<<<1, 8>>>();
      return cudaDeviceSynchronize() + Counter<int>().twice(0);
    }}"""
    assert run_cuda(source) == "2 6 -4"


def test_a_true_mismatch_is_reported_as_it_was_written(project):
    source = "struct A { void f(int); };\nvoid A::f(float) {}\n"
    errors = project.cc("-c", project.write("a.cu", source), status=1).stderr
    assert "a.cu:2:9: error: out-of-line" in errors
    assert "__device__" not in errors


def test_what_beginners_write_and_nvcc_takes(run_cuda):
    source = """
    __device__ double atomicAdd(double* to, double x) { return *to += 2 * x; }
    __global__ void kernel() {
      __device__ __shared__ double sum;
      sum = 1;
      atomicAdd(&sum, 3);
      printf("%g", sum);
    }
    main(int n, char**) {
      for (int round = 0; round < 2; round++) {
        int a[n + 1] = {0}, b[n][n + 2] = {{0}}, c = 4;
        double d[n] = {};
        printf("%d %d %d %g|", a[1]++, b[0][2]++, c + !isdigit('x'), d[0]++);
      }
      kernel<<<1, 1>>>();
      return cudaDeviceSynchronize();
    }"""
    assert run_cuda(source) == "0 0 5 0|0 0 5 0|7"


def test_what_nvcc_takes_in_device_code_alone(run_cuda):
    source = """
    struct Plain { Plain() {} int x; };
    struct Traits {
      using Whole = int;
      template <int N> __device__ int times(int x) { return N * x; }
    };
    template <class T> struct Base { __device__ T twice(T x) const { return 2 * x; } };
    template <class T, class U> struct User : Base<T> {
      __device__ T use(U* u, T x) { return twice(x) + u->times<10>(x) + U::Whole(100.5); }
    };
    template <class T> struct Unused { Base<int> base; int on_host() { return base.twice(1); } };
    __device__ int pick(int x) {
      switch (x) {
        case 0: int a = 5, b = 6; if (x) { return 0; } x = a + b;
        case 1: case 2: const int c = x + 1; return c;
        case 3: { int d = 7; return d; }
        default: return -1;
      }
    }
    __global__ void kernel(char* p, char* none) {
      extern __shared__ int cells[4];
      Plain plain;
      Traits traits;
      plain.x = (int)(p + 9) - reinterpret_cast<unsigned>(p + 1) + int(none + 1);
      #pragma unroll
      #pragma unroll 2
      for (int i = 0; i < 4; i++) cells[i] = pick(i);
      printf("%d %d%d%d ", plain.x, p > 0, 0 < none, none >= NULL);
      printf("%d %d %d %d", cells[0], cells[2], cells[3], User<int, Traits>().use(&traits, 3));
    }
    int main() { kernel<<<1, 1>>>((char*)4096, nullptr); return cudaDeviceSynchronize(); }"""
    assert run_cuda(source) == "9 101 12 3 7 136"


def test_a_later_case_does_not_mistake_an_outer_variable_for_an_earlier_cases(project):
    source = """__global__ void kernel(int* out) {
      int x = 5;
      switch (*out) {
        case 0: int x = 1; *out = x; break;
        case 1: x = 2; break;
      }
      out[1] = x;
    }"""
    errors = project.cc("-ptx", project.write("main.cu", source), status=1).stderr
    assert "main.cu:5:" in errors and "declare it before the switch" in errors


def test_a_constant_member_may_be_named_through_a_reference(project, ptx_of):
    source = """struct Bins { enum { count = 1200 }; static constexpr int more = 34; int size; };
    template <int N> struct Number { enum { value = N }; };
    template <class B> __device__ int total(const B& bins, B* other) {
      char cells[(int)bins.count];
      return sizeof cells + Number<other->more>::value;
    }
    __global__ void kernel(int* out, Bins* bins) { *out = total(*bins, bins); }"""
    assert "1234" in ptx_of(source)
    wrong = project.write("wrong.cu", source.replace("bins.count", "bins.size"))
    assert "variable-length" in project.cc("-ptx", wrong, status=1).stderr


def test_the_standard_concepts_hold_in_device_code(ptx_of):
    source = """#include <concepts>
    template <std::convertible_to<long> T> __device__ int kind(T) { return 1200; }
    template <std::regular T> __device__ int kind(T*) { return 34; }
    __global__ void kernel(int* out) {
      int row[2];
      decltype(std::declval<int>() + 1) sum = kind(1) + kind(row);
      *out = sum;
    }"""
    assert "1234" in ptx_of(source, "-std=c++20")


def test_pointers_to_rows_of_variable_size(project, run_cuda):
    source = """int main(int n, char**) {
      int cells[2][3][2] = {}, rows = n + 2, wide = n + 1, own[n][wide];
      int (*a)[rows][wide] = (int (*)[rows][wide])cells, (*b)[wide] = own;
      b[0][1] = 5;
      b = (int (*)[wide])cells;
      const int (*const c)[wide] = b + 1;
      a[1][2][1] = 7;
      printf("%d %d %d %d", cells[1][2][1], b[5][1], c[4][1], own[0][1]);
    }"""
    assert run_cuda(source) == "7 7 7 5"
    wrong = project.write("wrong.cu", source.replace("(int (*)[wide])", "(float (*)[wide])"))
    assert "wrong.cu:5:" in project.cc("-c", wrong, status=1).stderr


def test_a_function_for_both_sides_may_be_fit_for_only_the_side_that_uses_it(project, run_cuda):
    project.write("other.cpp", "int outer(int);\nint use() { return outer(1); }")
    source = """
    int on_host(int x) { return x + 1; }
    namespace deep { struct Thing { __host__ __device__ int inner(int x); }; }
    namespace deep {
    __host__ __device__ int Thing::inner(int x) { if (x) { return on_host(x); } return 0; }
    }
    __host__ __device__ int outer(int x) { return deep::Thing().inner(x); }
    __host__ __device__ int lane() { return threadIdx.x; }
    struct Plain { Plain() {} int x; };
    struct Shape { __device__ virtual int sides() = 0; virtual ~Shape() {} };
    struct Square : Shape { __device__ int sides() { return 4; } };
    template <class T> __host__ __device__ int kind(T) { return 0; }
    template <> int kind(float) { return 7; }
    __global__ void kernel(int n) {
      __shared__ Plain plain[2];
      plain[lane()].x = n;
      Shape* shape = new Square;
      printf("%d %d %d", plain[0].x, shape->sides(), kind(1.f));
    }
    int use();
    int main() { kernel<<<1, 1>>>(use()); return cudaDeviceSynchronize(); }"""
    assert run_cuda(source, "other.cpp") == "2 4 7"


def test_device_code_may_use_what_is_declared_only_for_the_device(project, run_cuda):
    project.write(
        "number.h",
        """#ifdef __CUDA_ARCH__
        struct Number { __device__ Number(int n) : n(n) {} int n; };
        #else
        struct Number { Number(int); };
        #endif
        template <class N> __device__ int twice(N x) { return 2 * x.n; }
        __device__ int thrice(int x) {
          #define FORMAT "%d\\n"
          #pragma unroll
          for (Number each(x);;) return twice(each) + x;
        }""",
    )
    source = """#include "number.h"
        template <int N> __global__ void k(int* p) { Number x(N); *p = twice(x) + thrice(1); }
        int main() {
          int* p;
          cudaMallocManaged(&p, 4);
          k<5><<<1, 1>>>(p);
          cudaDeviceSynchronize();
          printf(FORMAT, *p);
        }"""
    assert run_cuda(source) == "13\n"
    wrong = project.write("wrong.cu", source.replace("x(N);", "x(N, 1);"))
    assert "wrong.cu:2:" in project.cc("-c", wrong, status=1).stderr


def test_a_function_may_be_declared_once_for_each_side(project, run_cuda):
    project.write(
        "side.h",
        """#ifdef __CUDA_ARCH__
        #define UNROLL #pragma unroll
        template <class T> static inline __device__ void add(T* to, T x) { atomicAdd(to, x); }
        __device__ int side();
        __device__ int side() { return 100; }
        #else
        #define UNROLL
        template <class T> static inline void add(T* to, T x) { *to += x; }
        int side() { return 1; }
        #endif""",
    )
    source = """#include "side.h"
        template <int N> __global__ void k(int* p) {
          UNROLL for (int i = 0; i < N; i++) add(p, side());
        }
        int main() {
          int* p;
          cudaMallocManaged(&p, 4);
          *p = 0;
          add(p, side());
          k<2><<<1, 3>>>(p);
          cudaDeviceSynchronize();
          printf("%d", *p);
        }"""
    assert run_cuda(source) == "601"
    wrong = project.write("wrong.cu", "__device__ int f() { return 1; }\nint g() { return f(); }")
    assert "wrong.cu:2:" in project.cc("-c", wrong, status=1).stderr


def test_a_template_that_is_never_used_may_be_wrong(project, ptx_of):
    project.write("unused.h", "template <class T> struct S { __device__ T f() { return typo; } };")
    assert ".entry" in ptx_of('#include "unused.h"\n__global__ void k(S<int>) {}')
    used = project.write("used.cu", '#include "unused.h"\n__global__ void k(S<int> s) { s.f(); }')
    assert "undeclared identifier 'typo'" in project.cc("-ptx", used, status=1).stderr


def test_a_dependent_template_needs_no_keyword(ptx_of):
    source = """struct Outer { template <class T> using Inner = T; };
        template <class T> struct User { using Type = typename T::Inner<short>; };
        __global__ void k(User<Outer>::Type* p) { *p = 1234; }"""
    assert "1234" in ptx_of(source)


@pytest.mark.parametrize(
    ("name", "header"),
    [
        ("unique_copy", "unique"),
        ("max_element", "extrema"),
        ("lower_bound", "binary_search"),
        ("exclusive_scan", "scan"),
        ("sort_by_key", "sort"),
        ("make_transform_iterator", "iterator/transform_iterator"),
        ("counting_iterator", "iterator/counting_iterator"),
        ("frobnicate", None),
    ],
)
def test_the_header_of_a_name_in_thrust(name, header):
    message = f"a.cu:1:1: error: no member named '{name}' in namespace 'thrust'"
    assert thrust_names.missing_headers(message) == [f"thrust/{header}.h"] * bool(header)


def test_a_header_of_thrust_that_older_releases_implied_is_supplied(ptx_of):
    source = """#include <thrust/version.h>
        namespace thrust {}
        __global__ void k(int* p) { *p = thrust::make_pair(1234, 1).first; }"""
    assert "1234" in ptx_of(source)


def test_a_kernel_that_does_reach_host_code_is_an_error(project):
    source = """int on_host();
    __host__ __device__ int either() { return on_host(); }
    __global__ void kernel(int* out) { *out = either(); }"""
    errors = project.cc("-ptx", project.write("a.cu", source), status=1).stderr
    assert "a.cu:2:" in errors and "called by 'kernel'" in errors


SAVED = """// 합계: a comment
#include <cstdio>
#define TWICE(x) \\
  (2 * (x))
__global__ void kernel(int* out) { *out = TWICE(20) + __LINE__; }
"""


@pytest.mark.parametrize(
    "saved",
    [
        SAVED.encode("utf-8-sig"),
        SAVED.encode("utf-16"),
        SAVED.encode("cp949"),
        SAVED.replace("\n", "\r\n").replace("  ", "\t").rstrip().encode(),
    ],
    ids=["byte order mark", "UTF-16", "code page", "CRLF, tabs and no final newline"],
)
def test_a_file_as_people_save_it_gives_the_same_code(ptx_of, saved):
    assert ptx_of(saved) == ptx_of(SAVED)
