struct Params {
@ for _, name in ipairs(recipe.map_names) do
    TensorMap ${name};
@ end
@ for _, member in ipairs(recipe.members) do
    ${member.type} ${member.name};
@ end
};
