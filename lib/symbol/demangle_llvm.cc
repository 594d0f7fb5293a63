/*
 * LLVM's ready-made entry points print without a limit, and a short name can stand for endless
 * text. So this uses its parser directly, and weighs the tree before it is printed.
 */
#include "demangle_llvm.h"

#include <cstddef>

#include <llvm/Demangle/ItaniumDemangle.h>

namespace
{
using namespace llvm::itanium_demangle;

constexpr size_t MOST_NODES = 50000;
constexpr unsigned DEEPEST_NESTING = 1024;
constexpr size_t HEAVIEST = 1 << 22;

/* The parser's allocator. */
class Arena
{
	struct alignas(std::max_align_t) Block {
		Block *next;
	} *newest = nullptr;

	void *allocate(size_t size)
	{
		Block *block = static_cast<Block *>(std::malloc(sizeof(Block) + size));

		/* The parser has no way to fail here, and does the same with its own vectors. */
		if (!block)
			std::abort();
		block->next = std::exchange(newest, block);
		return block + 1;
	}

      public:
	~Arena()
	{
		while (newest)
			std::free(std::exchange(newest, newest->next));
	}

	template <typename T, typename... Arguments> T *makeNode(Arguments &&...arguments)
	{
		return new (allocate(sizeof(T))) T(std::forward<Arguments>(arguments)...);
	}

	void *allocateNodeArray(size_t count)
	{
		return allocate(count * sizeof(Node *));
	}
};

/* A weight is a bound on the work of printing, give or take a constant. It stops at HEAVIEST. */
class Scale
{
	size_t nodes = 0;
	size_t widest_pack = 1;
	unsigned depth = 0;

	template <typename T> size_t weigh_fields(const T *node)
	{
		size_t weight = 1;

		node->match([&](auto... fields) { ((weight += weigh(fields)), ...); });
		return weight;
	}

	size_t weigh_fields(const ForwardTemplateReference *node)
	{
		return 1 + weigh(node->Ref);
	}

	size_t weigh(NodeArray array)
	{
		size_t weight = 0;

		for (const Node *node : array)
			weight = std::min(weight + weigh(node), HEAVIEST);
		return weight;
	}

	size_t weigh(std::string_view text)
	{
		return text.size();
	}

	template <typename T>
	std::enable_if_t<std::is_enum_v<T> || std::is_integral_v<T>, size_t> weigh(T)
	{
		return 0;
	}

      public:
	size_t weigh(const Node *node)
	{
		size_t weight = 0;

		if (!node)
			return 0;
		if (++nodes > MOST_NODES || depth == DEEPEST_NESTING)
			return HEAVIEST;
		depth++;
		node->visit([&](const auto *derived) { weight = weigh_fields(derived); });
		depth--;
		if (node->getKind() == Node::KParameterPack)
			static_cast<const ParameterPack *>(node)->match([&](NodeArray elements) {
				widest_pack = std::max(widest_pack, elements.size());
			});
		/* These print their operand once for each element of a pack. */
		if (node->getKind() == Node::KParameterPackExpansion ||
		    node->getKind() == Node::KSizeofParamPackExpr ||
		    node->getKind() == Node::KFoldExpr)
			weight = weight > HEAVIEST / widest_pack ? HEAVIEST : weight * widest_pack;
		return std::min(weight, HEAVIEST);
	}
};
} // namespace

bool demangle_with_llvm(const char *name, char *out, size_t size)
{
	/* A compiler's suffix, such as .cold, is left out. */
	ManglingParser<Arena> parser(name, name + std::strcspn(name, "."));
	const Node *root = parser.parse(/* ParseParams */ false);
	OutputBuffer text;

	if (!root || Scale().weigh(root) >= HEAVIEST)
		return false;
	root->print(text);
	text += '\0';

	bool fits = text.getCurrentPosition() <= size;

	if (fits)
		std::memcpy(out, text.getBuffer(), text.getCurrentPosition());
	std::free(text.getBuffer());
	return fits;
}
